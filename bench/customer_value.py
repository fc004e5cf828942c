"""Each CDNOW customer's spend over the next 39 weeks, from their first 39.

    python bench/customer_value.py

The purchases are those of Fader and Hardie (2001), as the `lifetimes` package ships them.
"""

from importlib.resources import files

import lifetimes
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import kerneltd as ktd
from timing import one_thread, row, table, timed

WEEKS = 39
STATE = ["recency", "purchases", "mean_spend", "age"]


def purchases():
    rows = pd.read_csv(files(lifetimes) / "datasets/CDNOW_master.txt", sep=r"\s+")
    rows.columns = ["customer", "date", "discs", "dollars"]
    dates = pd.to_datetime(rows.date.astype(str), format="%Y%m%d")
    rows["day"] = (dates - pd.Timestamp("1997-01-01")).dt.days
    return rows.groupby(["customer", "day"], as_index=False).dollars.sum()


def weekly(bought):
    """A row for each customer and week since their first, with the next week's spend."""
    spend, count = np.zeros((2, bought.customer.max(), WEEKS + 1))
    np.add.at(spend, (bought.customer - 1, bought.day // 7), bought.dollars)
    np.add.at(count, (bought.customer - 1, bought.day // 7), 1)
    customer, week = np.indices(spend.shape)
    columns = dict(
        customer=customer,
        week=week,
        recency=week - np.maximum.accumulate(np.where(count > 0, week, -1), axis=1),
        purchases=count.cumsum(1),
        mean_spend=spend.cumsum(1) / np.maximum(count.cumsum(1), 1),
        age=week - (count > 0).argmax(1)[:, None],
        spend=np.roll(spend, -1, axis=1),
    )
    frame = pd.DataFrame({name: column.ravel() for name, column in columns.items()})
    return frame[(frame.age >= 0) & (frame.week < WEEKS)]


def kerneltd(weeks, today):
    data = ktd.Transitions.from_frame(weeks, STATE, "spend", False, episode="customer", time="week")
    return ktd.KernelLSTD(gamma=1, horizon=WEEKS).fit(data).predict(today)


def trees(weeks, today, first_week, last_week):
    """The weekly spend in the rest of the log, from the rows of these weeks, times 39."""
    left = WEEKS - 1 - weeks.week
    rates = weeks.spend[::-1].groupby(weeks.customer).cumsum() / left
    used = weeks.week.between(first_week, last_week)
    model = HistGradientBoostingRegressor(min_samples_leaf=40, random_state=0)
    model.fit(weeks[STATE][used], rates[used].sort_index(), sample_weight=left[used])
    return WEEKS * model.predict(today[STATE])


def bg_nbd(bought, customers):
    """BG/NBD's purchases times the gamma-gamma model's spend, fitted to `customers`."""
    days = bought.groupby("customer").day
    repeats = bought[bought.day > days.transform("min")].groupby("customer").dollars
    x, last, age = days.size() - 1, (days.max() - days.min()) / 7, WEEKS - days.min() / 7
    spend = repeats.mean().reindex(x.index, fill_value=0)
    own = x.index.isin(customers + 1)
    counts = lifetimes.BetaGeoFitter().fit(x[own], last[own], age[own])
    amounts = lifetimes.GammaGammaFitter().fit(x[own & (spend > 0)], spend[own & (spend > 0)])
    expected = counts.conditional_expected_number_of_purchases_up_to_time(WEEKS, x, last, age)
    return (expected * amounts.conditional_expected_average_profit(x, spend)).to_numpy()


def main():
    bought = purchases()
    past, future = bought[bought.day < 7 * WEEKS], bought[bought.day >= 7 * WEEKS]
    truth = np.bincount(future.customer - 1, future.dollars, bought.customer.max())
    everyone = weekly(past)
    today = everyone[everyone.week == WEEKS - 1]
    methods = {
        "kerneltd": lambda weeks: kerneltd(weeks, today),
        "Boosted trees, all weeks": lambda weeks: trees(weeks, today, 0, WEEKS - 2),
        "Boosted trees, split in half": lambda weeks: trees(weeks, today, 19, 19),
        "BG/NBD and gamma-gamma": lambda weeks: bg_nbd(past, weeks.customer.unique()),
    }
    headings = "RMSE", "Total / truth", "s", "Fifths: RMSE", "Fifths: total / truth"
    table(f"CDNOW, where a constant's RMSE is {truth.std():.1f}", "Method", *headings)
    for name, method in methods.items():
        values, seconds = timed(method, everyone)
        runs = [values, *(method(everyone[everyone.customer % 5 == i]) for i in range(5))]
        errors = [np.sqrt(np.mean((run - truth) ** 2)) for run in runs]
        totals = [run.sum() / truth.sum() for run in runs]
        spans = (
            f"{min(errors[1:]):.1f} to {max(errors[1:]):.1f}",
            f"{min(totals[1:]):.2f} to {max(totals[1:]):.2f}",
        )
        row(name, f"{errors[0]:.1f}", f"{totals[0]:.2f}", f"{seconds:.1f}", *spans)


if __name__ == "__main__":
    with one_thread():
        main()
