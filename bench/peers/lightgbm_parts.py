"""LightGBM's boosted trees, writing each column's SHAP value in place of the probability."""

from bench.peers.command_line import main
from bench.peers.lightgbm_boosted import fit

if __name__ == "__main__":
    main(fit, lambda model, table: model.predict(table.declared()[0], pred_contrib=True))
