"""What TensorRT 10.0 supports, by docs/operators.md of onnx/onnx-tensorrt. Check one there before adding it."""

_NAMES = """
Abs Add ArgMin Cast Clip Concat ConstantOfShape Conv Div Equal Erf Exp Expand Gather GatherElements GatherND Gemm
Greater GridSample Identity LayerNormalization Log MatMul Max MaxPool Min Mul Neg Pad Pow Range Reciprocal ReduceL2
ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape Resize ScatterElements Shape Sigmoid Slice Softmax Split Sqrt
Squeeze Sub Tanh Tile TopK Transpose Unsqueeze Where
"""
TENSORRT_OPERATORS = set(_NAMES.split())
ONLY_FOR_FLOATS = {"Clip", "Pow", "Sqrt", "Reciprocal", "Log", "Tanh"}
