import pytest

import kohlab
from kohlab.sweep import all_variants, variants
from runs.small import write_problem


def test_all_variants(tmp_path):
    problem = kohlab.load_problem(write_problem(tmp_path, "scattered", "[fit]\nseed = 9"))
    fits = {name: variant.fit for name, variant in variants(problem).items()}
    assert {name: (f.scheme[0], f.discrepancy, f.method) for name, f in fits.items()} == {
        "I": ("i", "gp", "mcmc"),
        "I−δ": ("i", "none", "mcmc"),
        "M": ("m", "gp", "mcmc"),
        "M−δ": ("m", "none", "mcmc"),
        "VI": ("i", "gp", "vi"),
        "χ²": ("m", "none", "chi2"),
    }
    assert {fit.seed for fit in fits.values()} == {9}


def test_only_the_variants_that_apply():
    assert list(variants(kohlab.load_problem("liquid-drop"))) == ["M", "M−δ", "VI", "χ²"]
    assert list(variants(kohlab.load_problem("tuo-wu"))) == ["χ²", "L2", "KO"]


def test_sons_grid(tmp_path):
    problem = kohlab.load_problem("beta-decay")
    grid = variants(problem)
    assert len(grid) == 22
    assert len(all_variants(problem)) == 6
    assert [name for name in grid if "χ²" in name] == [
        "χ², uniform, gA free",
        "χ², uniform, gA fixed",
    ]
    parameters = grid["M−δ, uniform, gA fixed"].parameters
    assert parameters["g0"] == kohlab.Parameter(prior="uniform", low=0, high=4, symbol="g₀′")
    assert parameters["gA"] == kohlab.Parameter(fixed=1, symbol="g_A")
    assert grid["I, normal, gA free"].parameters == problem.parameters
    assert kohlab.load_problem(kohlab.save_problem(problem, tmp_path)).sweep == problem.sweep


def test_settings_of_observables_are_varied(tmp_path):
    sweep = """
    [sweep]
    variants = []
    [sweep.vary."the.kernel"]
    rough.observables.y.discrepancy_kernel = "matern12"
    smooth = { fit.seed = 2 }
    """
    problem = kohlab.load_problem(write_problem(tmp_path, more=sweep))
    saved = kohlab.load_problem(kohlab.save_problem(problem, tmp_path / "saved"))
    assert {
        name: (variant.observables["y"].discrepancy_kernel, variant.fit.seed)
        for name, variant in variants(saved).items()
    } == {"rough": ("matern12", 0), "smooth": ("matern52", 2)}


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ('variants = ["M-delt"]', 'Did you mean "M-delta"'),
        ('variant = ["M"]', 'Did you mean "variants"'),
        ("variants = []", "needs choices"),
        ('skip = [["wide"]]', '"wide" is not known'),
        ('variants = ["M"]\nskip = [["M"]]', "no fit"),
        ("vary.p.M = {}", "name of its own"),
        ("vary.p = {}", "at least 1"),
        ("vary.p.one.parameter.a = { fixed = 1 }", 'Did you mean "parameters"'),
        ("vary.p.one.parameters.b = { fixed = 1 }", '"b" is not known'),
        ('vary.p.one.parameters.a = { prior = "normal" }', "needs mean and sd"),
        ("vary.p.one.fit.sed = 1", 'Did you mean "seed"'),
        ('vary.p.one.observables.y.kernel = "matern"', "go together"),
        ('vary.p.one.observables.y.simulator = "x.py:f"', "cannot change simulator"),
        ('vary.p.one.observables.y.test = "../other.csv"', "cannot change test"),
        ("".join(f"vary.p{n}.{c}{n} = {{}}\n" for n in range(40) for c in "ab"), "the limit is"),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_grid(tmp_path, sweep, message):
    with pytest.raises(kohlab.InputError, match=message):
        variants(kohlab.load_problem(write_problem(tmp_path, more=f"[sweep]\n{sweep}")))
