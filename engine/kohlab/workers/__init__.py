"""Warm processes that fit runs and answer short questions, so that a server does neither."""
