"""The default models, `fused`, `dtm` and `silk`: a texture model says where to look, and a colour model draws."""
