from kohlab.cli.options import ProblemArgument
from kohlab.cli.terminal import show
from kohlab.runs.text import Block, Bullets, Grid


def command(problem: ProblemArgument) -> None:
    """Check a problem, its tables and its emulators, without a fit."""
    from kohlab.analysis.emulators import check_emulators
    from kohlab.data.load import load_data
    from kohlab.model.user_code import load_function
    from kohlab.problem.file import load_problem
    from kohlab.runs.describe import figure, share
    from kohlab.runs.names import check_names
    from kohlab.runs.summary import NO_EMULATOR
    from kohlab.sweep.grid import variants

    checked = load_problem(problem)
    check_names(checked)
    dataset = load_data(checked)
    remarks = [checked.caveat] if checked.caveat else []
    if checked.sweep:
        remarks.append(f"Fits in its sweep: {len(variants(checked))}.")
    for observable in checked.observables.values():
        if isinstance(observable.simulator, str):
            load_function(observable.simulator)
    _, emulators, reasons = check_emulators(dataset)

    header = ["observable", "observations", "test points", "simulations"]
    rows = []
    for name, data in dataset.observables.items():
        tables, found = (
            (data.observations, data.test, data.simulations),
            emulators.get(name, NO_EMULATOR),
        )
        rows.append(
            [
                name,
                *(f"{len(table.output):,}" if table else "" for table in tables),
                found["emulator"] or "",
                figure(found["emulator_rmse"]),
                share(found["emulator_coverage_90"]),
            ]
        )
    blocks: list[Block] = [
        Bullets(f"{checked.title}: ready to fit.", remarks),
        Grid([*header, "emulator", "emulator RMSE", "in 90%"], rows),
    ]
    notes = dataset.notes + reasons
    show(blocks + ([Bullets("Notes", notes)] if notes else []))
