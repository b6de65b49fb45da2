"""The span resolver of Lee et al. (2018) and Joshi et al. (2019), with singletons."""
