"""Modules that multiply by a torch sparse matrix."""

import copy
import pickle

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import gnnc
from graphs import random_edges

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


class Kipf(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(4, 3))

    def forward(self, x, matrix):
        return torch.spmm(matrix, torch.mm(x, self.weight))


class WithOperator(Kipf):
    def forward(self, x, adj):
        return adj @ (x @ self.weight)


class Recommender(Kipf):
    """As in LightGCN, the product isn't in `forward`."""

    def propagate(self, x, matrix):
        return torch.sparse.mm(matrix, x) @ self.weight

    forward = nn.Module.forward


def matrix_of(layout, device, shape=(7, 9)):
    """A COO matrix keeps its repeated entries."""
    edges = random_edges(*shape, 40, device)
    matrix = torch.sparse_coo_tensor(edges, torch.rand(40, device=device), shape)
    return matrix if layout is torch.sparse_coo else matrix.coalesce().to_sparse(layout=layout)


def results(model, x, matrix):
    y = getattr(model, "propagate", model)(x, matrix)
    return y, torch.autograd.grad(y.sin().sum(), [x, model.weight])


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
@pytest.mark.parametrize("kind", [Kipf, WithOperator, Recommender])
def test_the_product_is_compiled(kind, layout, device):
    ours, matrix = kind().to(device), matrix_of(layout, device)
    theirs, x = copy.deepcopy(ours), torch.randn(9, 4, device=device, requires_grad=True)
    assert gnnc.accelerate(ours).swapped == {"": kind.__name__}
    for _ in range(3):
        assert_close(results(ours, x, matrix), results(theirs, x, matrix))
    assert "gnn.aggregate" in gnnc.explain(getattr(ours, "propagate", ours), x, matrix).ir


class Checkpointed(Kipf):
    def forward(self, x, adj):
        return checkpoint(torch.sparse.mm, adj, x @ self.weight, use_reentrant=False)


def test_a_product_in_a_checkpoint(device):
    ours, matrix = Checkpointed().to(device), matrix_of(torch.sparse_coo, device)
    theirs, x = copy.deepcopy(ours), torch.randn(9, 4, device=device, requires_grad=True)
    assert gnnc.accelerate(ours).swapped
    assert_close(results(ours, x, matrix), results(theirs, x, matrix))


def test_a_matrix_may_change(device):
    model, x = Kipf().to(device), torch.randn(7, 4, device=device)
    gnnc.accelerate(model)
    matrix = matrix_of(torch.sparse_coo, device, (7, 7))
    for change in (
        lambda: matrix.mul_(2),
        lambda: matrix._indices().copy_(matrix._indices().flip(0)),
        lambda: matrix.add_(matrix_of(torch.sparse_coo, device, (7, 7))),
        matrix.t_,
    ):
        model(x, matrix)
        change()
        assert_close(model(x, matrix), matrix.to_dense() @ x @ model.weight)


def test_other_products_are_torchs():
    ours, matrix = WithOperator(), matrix_of(torch.sparse_coo, "cpu")
    theirs, x = copy.deepcopy(ours), torch.randn(9, 4)
    gnnc.accelerate(ours)
    assert not gnnc.explain(ours, x, matrix.to_dense()).ir
    with pytest.raises(RuntimeError):
        ours(x[:8], matrix)
    learned = matrix.coalesce().requires_grad_()
    assert_close(*(torch.autograd.grad(each(x, learned).sum(), learned) for each in (ours, theirs)))
    assert_close(*(each.double()(x.double(), matrix.double()) for each in (ours, theirs)))


def test_it_is_still_its_class_and_can_be_pickled():
    model, given = WithOperator(), (torch.randn(9, 4), matrix_of(torch.sparse_coo, "cpu"))
    gnnc.accelerate(model)
    kind = type(model)
    gnnc.accelerate(model)
    loaded = pickle.loads(pickle.dumps(model))
    assert isinstance(loaded, Kipf)
    assert type(loaded) is type(model) is kind
    assert_close(loaded(*given), model(*given))
    assert_close(torch.jit.script(model)(*given), model(*given))
