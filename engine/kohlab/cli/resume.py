from kohlab.cli.following import conclude, follow
from kohlab.cli.options import RunArgument, SimulatorProblem
from kohlab.cli.terminal import say


def command(folder: RunArgument, problem: SimulatorProblem = None) -> None:
    """Go on with a run that was interrupted, stopped or out of time.

    It gets its time budget afresh, and ends with the draws of a fit that was never cut short.
    """
    from kohlab.problem.file import load_problem
    from kohlab.run import Run

    run = Run(folder)
    if run.resumable:
        run.withdraw_stop()
        follow(run, trusted=None if problem is None else load_problem(problem))
    else:
        say(f"{folder} has finished, so there is nothing to resume.")
    conclude(run)
