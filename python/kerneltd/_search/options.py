"""The search's constants, each with its reason."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class SearchOptions:
    #: Centres while learning the metric: enough to show which directions matter, and quick to fit.
    pilot_centers: int = 128
    #: Centres while comparing kernels and λ.
    middle_centers: int = 224
    #: The most centres that a default budget gets. The rest of it is room for later states.
    final_centers: int = 600
    #: The most weights of a model with a block for each action: a solve is cubic in them.
    most_action_weights: int = 4096
    #: A larger system costs too much to cross-validate, and takes the settings of a smaller one.
    most_validated_weights: int = 700

    #: For each kernel, bandwidths to try as multiples of the learned one. The first is the start.
    widths: Mapping[str, Sequence[float]] = field(
        default_factory=lambda: {"matern32": (1.0, 0.25), "matern52": (1.0,), "gaussian": (1.5,)}
    )
    #: Likewise when the kernel is given, which leaves time for more.
    widths_alone: Mapping[str, Sequence[float]] = field(
        default_factory=lambda: {
            "matern32": (1.0, 0.25),
            "matern52": (1.0, 0.25),
            "gaussian": (0.4, 0.15, 1.5),
        }
    )
    #: Whether other kernels, widths and λ are tried at all.
    tries_alternatives: bool = True
    #: They always are on a shorter log, where a smoother kernel tends to gain more than centres.
    short_log_rows: int = 5000
    #: More centres help when the degrees of freedom exceed this share of those there are.
    busy_share: float = 0.6
    #: Validation is noisy and more centres seldom hurt, so only this much more loss refuses them.
    growth_allowance: float = 0.1

    #: The last steps of the search look at this much of a long log, in rows and in cells.
    most_rows: int = 2**20
    most_cells: int = 2**24
    #: A log of more columns than this is screened for those that matter, in so many rounds.
    wide_columns: int = 32
    screen_rounds: int = 3
    #: Half-trained networks become a trend unless averaging them in adds this much loss.
    trend_allowance: float = 0.005
    #: A table of exact states gains as rows arrive, so only this much more loss refuses it.
    table_allowance: float = 0.002
    clear_table_gain: float = 0.05
    #: A trend, or a table, is tried for at most this many signals.
    most_signals: int = 16
    #: More signals than this are searched as so many random blends of them.
    blended_signals: int = 32
    #: Beside a trend the kernel has less to explain, so `l2` is multiplied by this.
    trend_ridge: float = 3.0

    #: The λ to start from, one between that and 1, and those to try below it in turn. Traces make
    #: up for what the states and features miss, at the price of noise.
    first_trace_decay: float = 0.85
    long_trace_decay: float = 0.97
    short_trace_decays: Sequence[float] = (0.3, 0.0)
    #: Validation against returns flatters full traces, so λ = 1 must gain this much.
    least_trace_gain: float = 0.15
    #: The λ of the returns from which the metric is learned and the centres are placed.
    regression_trace_decay: float = 0.9

    #: A log that needs the safeguard cannot judge values that lie mostly beyond it. Its settings
    #: are chosen at γ = 1 - this × its share of open ends, or at `least_search_gamma` if more.
    open_end_discounting: float = 1.5
    least_search_gamma: float = 0.7
    #: A log with open ends in more than this share of its rows is one of single steps.
    single_steps_share: float = 0.6

    #: A warp is tried for columns further than this from normal; a uniform one is at 0.05.
    least_warp_misfit: float = 0.15
    #: A matrix of more columns than this costs too much to learn and to apply at each step.
    most_metric_columns: int = 128
    #: The metric is learned again on its own better targets, while a round saves this much loss.
    metric_rounds: int = 5
    least_metric_gain: float = 0.1
    #: The metric's regression takes this multiple of `l2`, as it sees only a part of the rows.
    metric_ridge: float = 3.0

    #: The ridges that may be chosen, half a decade apart, and where the first climb starts.
    l2s: Sequence[float] = tuple(10 ** (half / 2) for half in range(-10, 7))
    first_l2: float = 0.1
    #: What the loss is multiplied by for a step up or down: a small ridge is the riskier.
    l2_handicaps: tuple[float, float] = (1 + 1e-5, 1 + 2e-3)
    #: The ridges among which action values that are too many to validate take the steadiest.
    steady_l2s: Sequence[float] = tuple(10 ** (half / 2) for half in range(-8, 1))
    #: The correlations between actions that policy iteration may choose. The first is the start.
    sharings: Sequence[float] = (0.9, 0.99, 0.999, 0.99999)
    #: For a model that has no validation behind it.
    untested_l2: float = 0.01
    untested_spacing: float = 0.1


DEFAULT = SearchOptions()
#: A Gaussian extrapolates so smoothly that it hides how far a policy strays from the log.
FOR_ACTIONS = replace(DEFAULT, widths={k: v for k, v in DEFAULT.widths.items() if k != "gaussian"})
#: Each trial of policy iteration's settings is dear, and a narrow kernel gives greedy steps noise.
FOR_CONTROL = replace(DEFAULT, tries_alternatives=False)
