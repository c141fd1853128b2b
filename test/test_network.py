import pytest
import torch
from tiny import tiny_config, tiny_network
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._pytree import tree_map
from torchvision.ops import deform_conv2d

from mambamap_ros.model.memory import MemoryBank
from mambamap_ros.model.network import Network
from mambamap_ros.model.resnet import DeformableConv
from mambamap_ros.sources.datasets import open_dataset
from mambamap_ros.training.config_file import read_config
from mambamap_ros.training.learner import Learner, Step
from mambamap_ros.training.samples import ImageBatches
from mambamap_ros.training.sequences import Pick
from mambamap_ros.training.streams import Stream

STREAMING = ("model.fusion.bev=recurrent", "model.fusion.instance=propagate")


def batch_of(rendered, config, *frames):
    batches = ImageBatches(open_dataset(rendered), config.model, config.augmentation, dense=False)
    return batches[[Pick(scene, frame, False, False, 0, 0) for scene, frame in frames]]


def test_paper_runs_forward_and_backward_at_full_size(rendered):
    config = read_config("paper")
    learner, stream = Learner(Network(config.model), config, torch.float32), Stream(config.model)
    learner.begin(config.phases[0])
    batch = batch_of(rendered, config, (0, 4))
    for frame in list(open_dataset(rendered)[0].frames())[:4]:
        stream.bank.advance(frame.stamp_ns, frame.ego_pose)
        stream.bank.admit(tree_map(lambda zeros: torch.rand(zeros.shape), learner.network.empty_state()))

    sum(learner(batch, [stream], Step(config.phases[0], 1, 10, 4)).values()).backward()

    assert batch.inputs.shape == (1, 6, 3, 480, 800)
    assert [(e.state.bev.shape, e.state.queries.shape) for e in stream.bank.entries] == [
        ((256, 50, 100), (100, 512))
    ] * 4
    assert all(parameter.grad.isfinite().all() for parameter in learner.network.parameters())
    assert learner.network.image_encoder.backbone.conv1.weight.grad.any()
    assert learner.network.bev_fusion.conv.weight.grad[:, :256].any()  # The oldest frame in memory took part.


def test_deformable_convolution_equals_torchvisions():
    torch.manual_seed(0)
    conv, features = DeformableConv(5), torch.randn(2, 5, 7, 9)
    torch.nn.init.normal_(conv.conv_offset.weight, std=0.3)
    offsets, gains = conv.conv_offset(features).split([18, 9], dim=1)
    expected = deform_conv2d(features, offsets, conv.weight, padding=(1, 1), mask=gains.sigmoid())
    torch.testing.assert_close(conv(features), expected)


def test_fresh_fusion_passes_the_current_frame_through():
    network = Network(tiny_config().model)
    memory = tree_map(
        lambda t: torch.rand(t.shape) if t.is_floating_point() else ~t, network.recall([MemoryBank(network.config)])
    )
    bev = torch.nn.functional.layer_norm(torch.randn(1, 6, 12, 16), [16]).permute(0, 3, 1, 2)
    torch.testing.assert_close(network.bev_fusion(bev, memory), bev, atol=1e-4, rtol=0)
    queries = torch.randn(1, 9, 16)
    torch.testing.assert_close(network.instance_fusion(queries, memory, torch.arange(9).expand(1, 2, 9)), queries)


def test_a_frame_gives_the_same_result_alone_and_in_a_batch_of_other_rigs(rendered):
    network, config = tiny_network(), tiny_config()

    def points(*frames):
        batch = batch_of(rendered, config, *frames)
        return network(batch.inputs, batch.sight, network.recall([MemoryBank(config.model)] * len(frames))).state.points

    torch.testing.assert_close(points((0, 1), (1, 3))[1], points((1, 3))[0])


class Halves(torch.nn.Module):
    """The network, with the result of the matching on the host given as an input."""

    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, images, sight, memory, order):
        network = self.network
        if network.instance_fusion is None:
            return network(images, sight, memory).state.points
        bev = network.encode(images, sight, memory)
        queries, predictions = network.decoder(bev)
        costs = network.instance_fusion.costs(queries, predictions[-1].points, memory)
        queries = network.instance_fusion(queries, memory, order)
        refined = network.refinements[0](bev, queries, network.decoder.heads(queries))
        return costs, refined.points, network.uncertainty(queries, refined)


EXTRAS = ("model.backbone.standardise=true", "model.decoder.refinements=1", "model.decoder.uncertainty=true")


@pytest.mark.parametrize("changes", [EXTRAS, STREAMING], ids=["mambamap", "streammapnet"])
def test_all_but_the_matching_is_one_static_graph_that_stays_on_its_device(rendered, changes):
    network, batch = tiny_network(*changes), batch_of(rendered, tiny_config(), (0, 0))
    inputs = (batch.inputs, batch.sight, network.recall([MemoryBank(network.config)]), torch.arange(9).expand(1, 2, 9))
    halves = Halves(network).requires_grad_(False)
    torch.testing.assert_close(torch.export.export(halves, inputs).module()(*inputs), halves(*inputs))

    # A tensor left on the CPU would be refused here, as it would be on a real GPU.
    with FakeTensorMode():

        def elsewhere(tensor):
            return torch.empty(tensor.shape, dtype=tensor.dtype, device="cuda")

        weights = tree_map(elsewhere, dict(halves.named_parameters()) | dict(halves.named_buffers()))
        outputs = torch.func.functional_call(halves, weights, tree_map(elsewhere, inputs))
    assert outputs[-1].device.type == "cuda"
