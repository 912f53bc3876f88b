"""Small edits of code: what the search for a repair tries, and `validate`'s mutants.

Each has a cost, which says how rarely students make the mistake that it undoes: about 1 for the
commonest, and 9 for a long shot. The search tries the cheapest first, so the costs also decide
between the faulty line and one that could make up for it. For that reason, taking something away
or exchanging it costs less than adding something, and adding to a value where it is computed costs
less than adding to it where it is used.
"""
