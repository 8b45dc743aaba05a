"""What a tab knows: its set-up, its run, and the files behind them. Nothing here draws."""
