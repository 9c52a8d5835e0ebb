"""From bash text to the simple commands that it runs, without running any of it.

`parsing` builds a syntax tree with bashlex's grammar, `expansion` turns words into arguments,
and `walk` follows the tree through every folder and value that the script can reach.
"""
