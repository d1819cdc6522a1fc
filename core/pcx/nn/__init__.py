"""Layers for building point networks. All take and give channels-last (B, N, C) tensors."""

from pcx.nn.layers import SLOPE, PointConvolution, SharedLayer, TwoLayerEdgeConvolution

__all__ = ["SLOPE", "PointConvolution", "SharedLayer", "TwoLayerEdgeConvolution"]
