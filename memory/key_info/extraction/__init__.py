"""Having the cheap model read key info from turns, and checking what it reports."""
