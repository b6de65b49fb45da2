"""A transformer encoder as an ONNX graph, which ONNX Runtime runs on the CPU."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnxruntime
import torch
from torch import Tensor, nn

from datamodules.errors import InputError
from lightning_modules.encoders.int8 import rescale
from lightning_modules.encoders.transformer import GRAPH, TransformerEncoder

_INPUTS, _OUTPUT, _INT8 = ("input_ids", "attention_mask"), "last_hidden_state", "corefgrid.int8"
_TOLERANCE = 1e-3  # as a share of the vectors' size. Sums in another order differ by about 1e-6


class OnnxEncoder(TransformerEncoder):
    """An exported encoder, which cannot be trained. Its `model` is a configuration alone."""

    def __init__(self, config: Any, tokenizer: Any, graph: Path) -> None:
        super().__init__(_Weightless(config), tokenizer)
        self.graph, self._sessions = graph, dict[int, Any]()
        self.quantized = _INT8 in self.session.get_modelmeta().custom_metadata_map

    @property
    def session(self) -> Any:
        """This process's ONNX Runtime session. A fork has none of its parent's threads."""
        if os.getpid() not in self._sessions:
            self._sessions[os.getpid()] = _session(self.graph)
        return self._sessions[os.getpid()]

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_sessions": {}}

    def states(self, token_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return _run(self.session, token_ids, attention_mask).to(token_ids.device)

    def quantize(self) -> None:
        if not self.quantized:
            raise InputError(
                "an ONNX model cannot be quantised: export the original model again, with --int8"
            )


class _Weightless(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config


class _States(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.network(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


def exported(encoder: TransformerEncoder, folder: Path, length: int, int8: bool) -> OnnxEncoder:
    """Export an encoder to `folder`, for segments of up to `length`. It may change `encoder`."""
    config, graph = encoder.model.config, folder / GRAPH
    states = _States(encoder.network).eval()
    samples = [_random_batch(config.vocab_size, *shape) for shape in ((1, 3), (2, length))]
    with torch.no_grad():
        expected = [states(*batch) for batch in samples]
    if int8:
        rescale(states.network, encoder.tokenizer, length)
    with TemporaryDirectory(prefix="corefgrid-") as scratch, _quietly():
        exact = Path(scratch, GRAPH) if int8 else graph
        try:
            program: Any = torch.onnx.export(
                states,
                _random_batch(config.vocab_size, 3, 7),
                input_names=_INPUTS,
                output_names=[_OUTPUT],
                dynamic_shapes=[{0: "segments", 1: "length"}] * len(_INPUTS),
                verbose=False,
            )
            for node in program.model.graph.all_nodes():
                node.metadata_props.clear()  # stack traces, with this machine's paths
            program.save(exact)
            # A trace can take a branch that holds only for the example's shape.
            session = _session(exact)
            for batch, vectors in zip(samples, expected, strict=True):
                error = (_run(session, *batch) - vectors)[batch[1].bool()].norm() / vectors.norm()
                if not error < _TOLERANCE:
                    raise ValueError(f"its vectors would be off by {error:.2%}")
            del session
        except Exception as error:  # ONNX Runtime's errors have no narrower class in common
            reason = str(error.__cause__ or error).strip().partition("\n")[0][:200]
            cause = f"a {config.model_type} encoder cannot be exported to ONNX: {reason}"
            raise InputError(cause) from error
        if int8:
            _quantize(exact, graph)
    return OnnxEncoder(config, encoder.tokenizer, graph)


def _quantize(exact: Path, target: Path) -> None:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    graph = onnx.load(exact)
    graph.metadata_props.add(key=_INT8, value="true")
    # With weights of 8 bits, sums overflow on a processor that has AVX2 and no VNNI.
    quantize_dynamic(graph, target, ["MatMul"], per_channel=True, reduce_range=True)


def _random_batch(vocabulary: int, segments: int, length: int) -> tuple[Tensor, Tensor]:
    """Random token ids and their mask. Each segment is shorter by one than the one before."""
    ids = torch.randint(vocabulary, (segments, length), generator=torch.Generator().manual_seed(0))
    return ids, (torch.arange(length) < length - torch.arange(segments)[:, None]).long()


def _session(graph: Path) -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    # Its idle threads would take the cores from the head, which runs on torch's.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except Exception as error:
        raise ValueError(str(error)) from error


def _run(session: Any, *inputs: Tensor) -> Tensor:
    arrays = {name: tensor.cpu().numpy() for name, tensor in zip(_INPUTS, inputs, strict=True)}
    return torch.from_numpy(session.run([_OUTPUT], arrays)[0])


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence the exporter and the quantiser, which print advice and graphs for developers."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)
