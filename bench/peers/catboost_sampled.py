"""CatBoost on a fifth of the rows, which leaves time for more trees before a deadline."""

from bench.peers.catboost_boosted import run

if __name__ == "__main__":
    run(share=0.22)  # With the 2% that are held out.
