"""Open-set identification: a track's template, MDS or S2R2, score normalisation and the threshold."""
