!x = tensor<?x64xf16>
!s = tensor<?xf16>
module attributes {gnn.arch = "sm_90a"} {
  func.func @model(%g: !gnn.graph, %x: !x, %e: !s, %scale: !s) -> !x {
    %tiles = gnn.condense %g <rows = 64, columns = 32, features = 32, task_tiles = 5>
    %y = gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : !x)
        schedule #gnn.roles<instruction = mma, stages = 3, producer_warps = 2, row_warps = 4,
                            feature_warps = 1> -> !x { gnn.yield %xj }
    return %y : !x
  }
}
