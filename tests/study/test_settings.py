import pytest
import tomli_w

from lunglab.study.running.plan import Plan
from lunglab.study.settings.loading import PRESETS, Study, parse_change
from lunglab.study.settings.sets import find_sets


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_survives_its_trip_to_a_kernel(name):
    study = Study.load(name)
    assert repr(Study.from_json(study.to_json())) == repr(study)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("selector.treshold=0.4", "Did you mean selector.threshold?"),
        ("threshold=0.4", "Did you mean finder.threshold or selector.threshold?"),
        ("selecter.threshold=0.4", "Did you mean selector.threshold?"),
        ("segmenters.candidates.unet1.widht=4", "Did you mean segmenters.candidates.unet1.width?"),
        ("selector.threshold=2", "less than or equal to 1"),
        ("trials=many", "valid integer"),
        ("films.side=100", "multiple of 32"),
        ("segmenters.leave_out=unet9", "there are unet1"),
        ("segmenters.candidates.oracle.depth=2", "own methods"),
        ("segmenters.candidates.mine.width=2", "exactly one"),
        ("segmenters.candidates.mine.factory=absent:build", "mine: the module absent cannot"),
        ("trials", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_names_the_nearest_valid_one(change, message):
    with pytest.raises(ValueError) as error:
        Study.load("tiny", changes=dict([parse_change(change)]))
    assert message in str(error.value)


def test_paths_are_relative_to_the_study_file_and_are_never_shared(tmp_path):
    lines = ["extends = 'cpu'", "[data]", r"train = 'films\manifest.csv'", "test = ['x/later.csv']"]
    text = "\ufeff" + "\r\n".join(lines)
    (tmp_path / "own.toml").write_bytes(text.encode())
    settings = Study.load(str(tmp_path / "own.toml")).settings
    assert settings.data.train == str(tmp_path / "films/manifest.csv")
    assert [settings.shareable()["data"][role] for role in ("train", "test")] == [
        "films",
        ["later"],
    ]


@pytest.mark.parametrize(
    ("changes", "affected"),
    [
        ({"trials": 3}, ""),
        ({"selector.threshold": 0.8}, "03 04 05"),
        ({"selector.good_iou": 0.8}, "03 04 05"),
        ({"segmenters.schedule.epochs": 3}, "02 03 04 05"),
        ({"slices.boosting.depth": 2}, "06"),
        ({"seed": 5}, "02 03 04 05 06"),
    ],
)
def test_a_change_reaches_only_the_steps_that_depend_on_it(changes, affected, tmp_path):
    study = Study.load("tiny")
    sets = find_sets(study, tmp_path)
    plan, other = Plan(study, sets), Plan(study.changed(changes), sets)
    papers = [task for task in plan.tasks if not task.chapter.ours]
    assert [str(t)[:2] for t in papers if plan.key(t) != other.key(t)] == affected.split()


def test_keys_follow_the_data_and_not_its_place(tmp_path):
    study = Study.load("tiny")
    here, there = (find_sets(study, tmp_path / name) for name in "ab")
    first, second, *_ = tmp_path.glob("b/phantoms/*/phantom_lesions/masks/*")
    first.write_bytes(second.read_bytes())
    plan, other = Plan(study, here), Plan(study, there)
    changed = [str(task)[:2] for task in plan.tasks if plan.key(task) != other.key(task)]
    assert {"01", "07", "12"} <= set(changed)
    assert not {"02", "03", "04", "05", "06"} & set(changed)


def test_a_study_file_that_lacks_later_settings_takes_the_presets(tmp_path):
    tree = Study.load("demo").settings.shareable()
    del tree["selector"]["schedule"], tree["outline"]
    (tmp_path / "old.toml").write_text(tomli_w.dumps(tree))
    assert Study.load(str(tmp_path / "old.toml")).settings == Study.load("demo").settings


def test_a_study_file_as_people_type_it(tmp_path):
    (file := tmp_path / "typed.toml").write_text(
        'Extends = "CPU"\nTrials = "3"\nchapters = [2, 10]\n[Segmenters.candidates]\nMine.depth = 2'
    )
    settings = Study.load(str(file)).settings
    assert (settings.trials, settings.chapters) == (3, ["2", "10"])
    assert settings.segmenters.candidates["Mine"].depth == 2

    file.write_text('extends = "cpu"\n' + r'data.train = "C:\temp\new.csv"')
    with pytest.raises(ValueError, match="backslashes"):
        Study.load(str(file))
