"""A network of batteries: one part, written once and placed at several towns, that buys when power is cheap (LP)."""

import modelang as ml
from modelang import Sum

m = ml.Model("battery_network")

TOWNS = m.set("TOWNS")
LINES = m.set("LINES", within=TOWNS * TOWNS)
SITES = m.set("SITES", within=TOWNS)  # the towns that have a battery
HOURS = m.set("HOURS")
demand = m.param("demand", TOWNS, HOURS, lb=0)
price = m.param("price", HOURS)
grid = m.param("grid", TOWNS, lb=0, default=0)  # the most that a town can buy in an hour
limit = m.param("limit", LINES, lb=0)  # in either direction

Buy = m.var("Buy", TOWNS, HOURS, lb=0, ub=lambda n, t: grid[n])
Flow = m.var("Flow", LINES, HOURS, lb=lambda i, j, t: -limit[i, j], ub=lambda i, j, t: limit[i, j])

# Each part of the model adds its own terms to these.
Supply = m.total("Supply", TOWNS, HOURS)
Spending = m.total("Spending")
m.minimize("Cost", Spending)
m.constraint("Balance", (Supply[n, t] == demand[n, t] for n in TOWNS for t in HOURS))

m.add_to(Supply, Buy)
m.add_to(Supply, lambda n, t: Sum(Flow[i, j, t] for i, j in LINES if j == n))
m.add_to(Supply, lambda n, t: -Sum(Flow[i, j, t] for i, j in LINES if i == n))
m.add_to(Spending, Sum(price[t] * Buy[n, t] for n in TOWNS for t in HOURS))

# The battery is written as if there were one. The block repeats it over SITES.
b = m.block("battery", SITES)
size, power, wear = b.param("size", lb=0), b.param("power", lb=0), b.param("wear", lb=0)
efficiency = b.param("efficiency", lb=0, ub=1)
Charge = b.var("Charge", HOURS, lb=0, ub=power)
Discharge = b.var("Discharge", HOURS, lb=0, ub=power)
Level = b.var("Level", HOURS, lb=0, ub=size)  # at the end of the hour; it starts empty
Before = b.expression("Before", (0 if t == HOURS.first() else Level[HOURS.prev(t)] for t in HOURS))
b.constraint("Storage", (Level[t] == Before[t] + efficiency * Charge[t] - Discharge[t] for t in HOURS))
b.add_to(Supply, lambda n, t: Discharge[t] - Charge[t] if n == b.key else 0)
b.add_to(Spending, Sum(wear * Discharge[t] for t in HOURS))

if __name__ == "__main__":
    m.assign(TOWNS=["port", "hill", "vale"], LINES=[("port", "hill"), ("hill", "vale")], SITES=["hill", "vale"])
    m.assign(HOURS=range(6), price=[20, 15, 40, 90, 70, 30], grid={"port": 30}, limit=[16, 8])
    m.assign(demand=[[5, 5, 8, 10, 10, 6], [3, 3, 6, 9, 8, 4], [2, 2, 5, 10, 9, 3]])
    b.assign(size=[12, 8], power=[6, 4], efficiency=0.9, wear=2)
