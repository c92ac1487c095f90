"""The review app: pages on which an operator watches a series and corrects it.

Its pages say "clip" for a tube, and show a number for a person who has no name.
"""
