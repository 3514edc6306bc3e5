"""All that `verify` trusts. It reads the user's own numbers, and imports nothing from the search.

Read it in this order: `problem` and `kinds/` say what is asked, and `lines` turns that into
inequalities. `planes` proves a yes and `cores` a no. `certificate` is the stored form, `claims/`
are its optional parts, and `verification` checks one against data. `models/` poses regressions.
"""
