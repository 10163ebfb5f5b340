"""From verdicts to alerts: the decision, an alert's states, routing, suppression and pictures."""
