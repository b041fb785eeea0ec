"""The budget of stored images, from the spec to the tables."""

import cil_bench


def test_the_tables_count_stored_images_and_rank_only_equal_budgets(study):
    small = {"use": "replay", "label": "small", "memory": {"per_class": 1}}
    study.write(methods=["replay", "derpp", "gdumb", small, "finetune", "joint"], memory={"total": 14}).run()
    found = cil_bench.load(study.out)
    # Six classes get two places each of the 14, unless a reservoir fills them all. The bound has all 6 × 6 images.
    stored = {"replay": 12, "derpp": 14, "gdumb": 12, "small": 6, "finetune": 0, "joint": 36}
    assert dict(zip(found.results.method, found.results.stored_images, strict=True)) == stored
    ranks = found.leaderboard.set_index("method")["rank"]
    assert ranks["small"] == ranks["finetune"] == ranks[["replay", "derpp", "gdumb"]].min() == 1


def test_a_budget_gives_one_key_however_it_is_stated(study):
    in_options = study.write(methods=["replay"], options={"rehearsal": {"per_class": 3}}).trials()[0]
    in_memory = study.write(methods=["replay"], memory={"per_class": 3}).trials()[0]
    assert in_options.key == in_memory.key != study.write(methods=["replay"], memory={"per_class": 4}).trials()[0].key


def test_the_leaderboard_says_who_trained_on_fewer_images(study):
    study.write(methods=["finetune", {"use": "lwf", "train": {"patience": 1}}], dataset={"hold_out": "auto"}).run()
    page = (study.out / "leaderboard" / "leaderboard.md").read_text()
    assert "Trained without their validation images, unlike the rest: lwf." in page
