"""The closure test on the Emulator page, in Chromium."""

from pathlib import Path

from playwright.sync_api import expect

NOISY = Path(__file__).parents[1] / "cases" / "noisy_campaign"


def test_cases_arrive_live_and_a_changed_set_up_has_none(open_tab):
    tab = open_tab()
    tab.go("Data")
    tab.drop(NOISY / "observations.csv", NOISY / "simulations.csv")
    expect(tab.field("simulation_error").locator("select")).to_have_value("y_mc")
    tab.go("Emulator")
    tab.button("Closure test").click()
    tab.page.locator(".cases select").select_option(label="20 cases")
    tab.press(tab.button("Run the test"), times=2)
    expect(tab.page.locator(".closure-summary progress")).to_be_visible(timeout=120_000)
    tab.shows("of the time, in 20 cases", timeout=240_000)
    assert len(tab.layers("closure-recovery")[-1]["x"]) == 20
    tab.go("Model")
    tab.type("seed", "5")
    tab.go("Emulator")
    tab.shows("Not run yet for this set-up")
    assert tab.faults == []
