"""p-Creode as its paper describes it (Herring et al. 2018, STAR Methods): a module for each step."""
