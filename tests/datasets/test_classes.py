import numpy as np
import pytest

import umbel
from umbel.datasets import read_partition
from umbel.errors import DataError
from umbel.graph import Split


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
