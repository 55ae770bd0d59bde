"""What the client tests run against: the real gateway in front of a scripted, rule-checking upstream."""
