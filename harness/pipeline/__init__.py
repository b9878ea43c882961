"""Settings, the plan, the steps, and what closes a build whose owner has died."""
