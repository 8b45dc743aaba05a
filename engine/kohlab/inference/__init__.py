"""Mode search, MCMC, HMC and VI for any log density. Nothing here knows of calibration."""
