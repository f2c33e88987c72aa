from pathlib import Path

import streamclf


def test_a_cluster_gives_the_same_profile_and_split(log, on_cluster, tmp_path):
    spec = streamclf.load_spec("avazu")
    assert streamclf.profile(log, spec, running=on_cluster) == streamclf.profile(log, spec)

    def contents(running):
        result = streamclf.split(log, tmp_path, by="stratified", spec=spec, running=running)
        return [Path(each["path"]).read_bytes() for each in result["outputs"]]

    assert contents(on_cluster) == contents(streamclf.Running())
