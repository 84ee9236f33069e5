"""Where the parts of BERT-like networks are."""

# Their layers; and within one, the query, key and value projections and
# the first module after which positions no longer meet.
_BERT = ("encoder.layer", "attention.self.query", "attention.self.key", "attention.self.value", "attention.output")
LAYOUTS = {
    **dict.fromkeys(("bert", "roberta", "xlm-roberta", "camembert", "electra"), _BERT),
    "distilbert": ("transformer.layer", "attention.q_lin", "attention.k_lin", "attention.v_lin", "sa_layer_norm"),
}
# The name under which a network holds its entity vectors, if it has any.
GRAFT = "knowgraft_graft"
