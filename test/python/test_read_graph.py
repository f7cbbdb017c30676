import gzip

import pytest
import torch

import gnnc


def test_reads_a_gzipped_table_with_names(tmp_path, capsys):
    path = tmp_path / "g.csv.gz"
    path.write_bytes(gzip.compress("from;to;weight\r\nZoë;Bo;0,5\r\nBo;Cy;2\r\n".encode("utf-16")))
    file = gnnc.read_graph(path, relabel=True, direction="both")
    assert file.labels == ["Zoë", "Bo", "Cy"]
    assert file.edge_index.tolist() == [[0, 1, 1, 2], [1, 2, 0, 1]]
    assert torch.equal(file.edge_weight, torch.tensor([0.5, 2, 0.5, 2]))
    graph = file.graph()
    assert (graph.num_sources, graph.num_edges, file.num_edges) == (3, 4, 4)
    assert "g.csv.gz: weights have decimal commas" in capsys.readouterr().err


def test_options_replace_assumptions(tmp_path, capsys):
    path = tmp_path / "g.txt"
    path.write_text("1 2\n")
    assumed = gnnc.read_graph(path, quiet=True)
    assert assumed.edge_index.tolist() == [[0], [1]]
    assert assumed.assumptions[0].startswith("ids count from 1")
    assert assumed.edge_weight is None
    assert assumed.labels is None
    told = gnnc.read_graph(str(path), index_base=0, nodes=4, direction="reverse")
    assert (told.edge_index.tolist(), told.num_sources) == ([[2], [1]], 4)
    assert capsys.readouterr().err == ""


def test_columns(tmp_path):
    path = tmp_path / "g.txt"
    path.write_text("0 1 1082040961 0.5\n")
    assert gnnc.read_graph(path, columns=(1, 2)).edge_weight is None
    file = gnnc.read_graph(path, columns=[2, 1, 4])
    assert (file.edge_index.tolist(), file.edge_weight.tolist()) == ([[1], [0]], [0.5])


def test_header_lines_settle_a_doubtful_first_row(tmp_path):
    path = tmp_path / "g.csv"
    path.write_text("0,1\n2,0\n")
    with pytest.raises(ValueError, match=r"pandas.*--header-lines 1"):
        gnnc.read_graph(path)
    assert gnnc.read_graph(path, header_lines=1).edge_index.tolist() == [[2], [0]]
    assert gnnc.read_graph(path, header_lines=0).edge_index.tolist() == [[0, 2], [1, 0]]


def test_a_graph_may_have_no_edges(tmp_path):
    (tmp_path / "g").write_text("source,target\n")
    assert gnnc.read_graph(tmp_path / "g", nodes=3).edge_index.shape == (2, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "g:2: an id must be a plain integer"),
        ({"direction": "up"}, "direction must be one of"),
        ({"index_base": 2**64}, "index_base must be 0 or 1"),
        ({"columns": (0, 1)}, "columns must be 2 or 3 numbers that count from 1"),
        ({"columns": "1,2"}, "columns must be"),
        ({"columns": (2**64 + 1, 2)}, "columns must be"),
        ({"header_lines": 2**64}, "header_lines must be a count"),
        ({"nodes": 2**64}, "a node count must be"),
    ],
)
def test_errors(tmp_path, options, message):
    (tmp_path / "g").write_text("0 1\n1 x\n")
    with pytest.raises(ValueError, match=message):
        gnnc.read_graph(tmp_path / "g", **options)


def test_a_weight_must_fit_the_default_dtype(tmp_path):
    (tmp_path / "g.txt").write_text("from to weight\n0 1 2\n1 0 1e300\n")
    with pytest.raises(ValueError, match=r"the weight 1e\+300 doesn't fit in torch.float32"):
        gnnc.read_graph(tmp_path / "g.txt")
