"""What `panel serve dashboard` runs for each tab."""

from kohlab_dashboard.app import open_page

open_page().servable(title="kohlab")
