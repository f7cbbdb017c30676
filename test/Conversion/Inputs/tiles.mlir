!x = tensor<?x64xf16>
!s = tensor<?xf16>
module attributes {gnn.arch = "sm_90a"} {
  func.func @model(%g: !gnn.graph, %x: !x, %e: !s, %scale: !s) -> !x {
    %tiles = gnn.condense %g <rows = 64, columns = 32, features = 32, task_tiles = 5>
    %y = gnn.pipeline sum %tiles stages 3 -> !x
    producer warps 2 {
    ^bb0(%stage: !gnn.stage):
      gnn.load_bitmap %stage
      gnn.load_rows %stage, %x : !x
    } consumer warps 4 x 1 {
    ^bb0(%stage: !gnn.stage):
      gnn.multiply mma %stage
    }
    return %y : !x
  }
}
