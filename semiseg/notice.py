"""What every report and panel says once."""

NOTICE = "For research only; not a medical device."
