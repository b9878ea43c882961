"""The suite `upgrade` carries jobs from an earlier release of the operator to the one under test."""
