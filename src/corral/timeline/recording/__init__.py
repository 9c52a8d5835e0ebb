"""Writing a step while it runs.

recorder    what the guard and an undo call, before each change
touches     the paths that the step has touched, until it is known how it left them
renames     follows a rename once it has happened
authors     which process touched which path
ledger      the change set, and the journal that mirrors it
"""
