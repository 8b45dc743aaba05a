"""Each figure is one function from tables to a HoloViews object, for Bokeh and Matplotlib alike.

Figures are styled for the backends that are loaded when they are made. Bokeh always is; call
`kohlab.figures.style.load_matplotlib()` before making a figure for print.
"""
