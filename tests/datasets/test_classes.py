import numpy as np
import pytest

import umbel
from umbel.datasets import DataOptions, read, read_partition
from umbel.errors import DataError, SettingsError
from umbel.flower.run_config import given_in, to_run_config
from umbel.graph import Split
from umbel.graph.classes import look_alikes, match_classes


def test_the_same_number_is_one_class_and_a_code_stays_text(folder):
    graph = umbel.load(folder(nodes_csv="id,label\na,007\nb,7\nc,7.0\nd,+7\ne,\nf,7.50\ng,2E1\n"))
    assert (graph.classes, graph.labels.tolist()) == (("007", "2E1", "7", "7.5"), [0, 2, 2, 2, -1, 3, 1])


def test_like_spellings_are_one_class_and_that_is_said(folder, caplog):
    graph = umbel.load(folder(nodes_csv="id,label\na,red  wine\nb,Red wine\nc, Red wine\nd,White\n"))
    assert (graph.classes, graph.labels.tolist()) == (("Red wine", "White"), [0, 0, 0, 1])
    assert "'Red wine' and 'red  wine' are read as one" in caplog.text


def test_a_display_name_is_neither_class_nor_feature(folder, caplog):
    site = folder(nodes_csv="Id,Label,team\n1,Ann,x\n2,Bo,x\n3,Cy,y\n")
    assert umbel.load(site).classes == ()
    assert "--label" in caplog.text
    graph = umbel.load(site, label="team")
    assert graph.classes == ("x", "y")
    assert "label" not in dict(graph.space.columns)
    with pytest.raises(DataError, match="names and not classes"):
        umbel.load(site, label="Label")


def test_display_names_may_repeat_now_and_then(folder):
    rows = "".join(f"{i},name {min(i, 27)}\n" for i in range(30))
    assert umbel.load(folder(nodes_csv="Id,Label\n" + rows)).classes == ()


@pytest.mark.parametrize(
    ("labels", "warning"),
    [
        (["0", "1", "-1"], "'-1' is read as a class"),
        (["a", "b", "Unknown"], "'Unknown' is read as a class"),
        (["1", "-1", "1"], ""),
    ],
)
def test_a_doubtful_class_is_kept_and_pointed_out(labels, warning, folder, caplog):
    rows = "".join(f"n{i},{label},1\n" for i, label in enumerate(labels))
    graph = umbel.load(folder(nodes_csv="id,label,x\n" + rows, edges_csv="source,target\n"))
    assert set(graph.classes) == set(labels) - {""}
    assert warning in caplog.text and bool(warning) == bool(caplog.text)


def test_one_labelled_node_per_class_is_not_a_display_name(folder):
    rows = "".join(f"{i},{f'c{i}' if i < 12 else ''}\n" for i in range(40))
    assert len(umbel.load(folder(nodes_csv="Id,Label\n" + rows)).classes) == 12


def test_mask_columns_are_the_split(folder):
    graph = umbel.load(folder(nodes_csv="id,x,train_mask,test_mask\na,1,True,False\nb,1,0,1\nc,1,0,0\n"))
    assert graph.split.tolist() == [Split.TRAIN, Split.TEST, Split.UNMARKED]
    assert graph.space.columns == (("x", "numbers"),)


def test_a_partition_is_matched_by_id(tmp_path):
    np.savez(tmp_path / "g.npz", x=np.eye(3), edge_index=np.array([[0], [1]]))
    graph, path = umbel.load(tmp_path / "g.npz"), tmp_path / "sites.csv"
    path.write_text("Site;ID\n01;2\nnorth;0\n1;1\n")
    assert read_partition(path, graph).tolist() == ["north", "1", "01"]
    for text, message in {
        "id,site\n0,a\n1,a\n": "no site for 1 of the 3 nodes, such as '2'",
        "id,site\n0,a\n1,a\n0,b\n": "line 4: the id '0' is already on line 2",
        "id,part\n0,a\n": "no column 'site'",
    }.items():
        path.write_text(text)
        with pytest.raises(DataError, match=message):
            read_partition(path, graph)


@pytest.mark.parametrize("word", ["#N/A", r"\N", "NA", "None", "null", "-", "nan", "<NA>"])
def test_what_exports_write_in_an_empty_cell_is_no_label(word, folder):
    graph = umbel.load(folder(nodes_csv=f"id,label\na,x\nb,{word}\nc,y\n"))
    assert (graph.classes, graph.labels.tolist()) == (("x", "y"), [0, -1, 1])


@pytest.mark.parametrize(
    ("unlabelled", "classes"),
    [
        (None, ("EU", "Unknown")),
        ("unknown", ("EU", "NA")),
        (["NA", "unknown"], ("EU",)),
        ("", ("EU", "NA", "Unknown")),
    ],
)
def test_the_words_for_no_label_can_be_given_and_survive_flowers_config(unlabelled, classes, folder):
    site = folder(nodes_csv="id,label\na,NA\nb,EU\nc,Unknown\nd,\n")
    options = given_in(to_run_config(DataOptions.parse({"unlabelled": unlabelled})))
    assert umbel.load(site, **options).classes == classes


def test_a_minus_beside_a_plus_is_a_class(folder):
    assert umbel.load(folder(nodes_csv="id,label\na,+\nb,-\nc,NA\n")).classes == ("+", "-")


def test_minus_one_beside_one_is_a_class_unless_something_says_otherwise(tmp_path):
    def classes(y, unlabelled=None, **masks):
        np.savez(tmp_path / "g.npz", x=np.eye(3), edge_index=[[0], [1]], y=y, **masks)
        return umbel.load(tmp_path / "g.npz", unlabelled=unlabelled).classes

    assert classes([-1, 1, 1]) == classes([-1, 1, 1], train_mask=[True, True, False]) == ("-1", "1")
    assert classes([-1, 1, 1], "-1") == classes([-1, 1, 1], train_mask=[False, True, False]) == ("1",)
    assert classes([-1, 0, 1]) == ("0", "1")


def test_sites_that_spell_two_classes_in_three_ways(folder, caplog):
    def upload(site, no, yes, **options):
        rows = "".join(f"{i},{(no, yes)[i % 2]},{i % 2}\n" for i in range(ord(site)))
        return umbel.summarize(folder(nodes_csv="id,label,x\n" + rows), site=site, **options)

    numbers = [upload("a", "0", "1"), upload("b", "0.0", "1.0")]
    assert umbel.aggregate([*numbers, upload("c", "False", "True")]).summary.classes == (
        "0",
        "1",
        "False",
        "True",
    )
    assert "'1' and 'True' may be one class" in caplog.text
    renamed = upload("c", "False", "True", rename="false=0,true=1")
    assert umbel.aggregate([*numbers, renamed]).summary.classes == ("0", "1")


def test_names_that_look_alike():
    assert look_alikes(["fraud", "Fraud.", "é", "e", "01", "1", "yes"]) == [
        "'01' and '1' and 'yes'",
        "'Fraud.' and 'fraud'",
        "'e' and 'é'",
    ]
    assert look_alikes(["A+", "A-", "C", "C++", "1.5", "15", "-1", "1", "<5", ">5"]) == []


def test_a_stored_models_spelling_of_a_number_still_matches():
    assert match_classes(["1", "2", "3"], ["2.0", "1.0"]).tolist() == [1, 0, -1]


def test_rename_maps_columns_and_classes(folder, contents, caplog):
    agreed = folder(nodes_csv='id,label,age,v\na,fraud,30,"[1, 2]"\nb,ok,40,"[3, 4]"\nc,ok,5,"[5, 6]"\n')
    own = folder(nodes_csv='Nr,Art,Alter,w\na,Betrug,30,"[1, 2]"\nb,gut,40,"[3, 4]"\nc,ok,5,"[5, 6]"\n')
    names = {
        "nr": "id",
        "Art": "label",
        "alter": "age",
        "w": "v",
        "betrug": "fraud",
        "gut": "ok",
        "typo": "x",
    }
    assert contents(umbel.load(own, rename=names)) == contents(umbel.load(agreed))
    assert "no class or column 'typo'" in caplog.text
    swapped = umbel.load(agreed, rename="fraud=ok,ok=fraud")
    assert contents(swapped)["labels"] == ["ok", "fraud", "fraud"]
    with pytest.raises(SettingsError, match="OLD=NEW"):
        umbel.load(agreed, rename="fraud")


def test_an_expected_column_of_labels_is_never_swapped_for_another(folder):
    both, without = (
        folder(nodes_csv="id,class,fraud\na,x,1\nb,y,0\n"),
        folder(nodes_csv="id,class\na,x\nb,y\n"),
    )
    options = DataOptions().expecting_label(umbel.load(both, label="Fraud").label_column)
    assert (read(both, options).classes, read(without, options).classes) == (("0", "1"), ())
    assert read(both, DataOptions(label="class").expecting_label("fraud")).label_column == "class"
