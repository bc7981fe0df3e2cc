"""Mixed models: kinship, the animal model, REML, and the search for loci beside a polygenic term."""
