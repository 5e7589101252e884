// Package docs is the test of README.md and docs/*.md: it runs every
// fenced block, and follows every relative link.
//
// A page's blocks run in order, in one empty folder, with corral on the PATH.
// The language picks the check:
//
//	yaml     A pool file goes through `corral check --example`. A manifest, or a
//	         snippet that starts with "metadata:", goes through `corral plan
//	         --example`, with the page's pools.yaml if it has saved one. A snippet
//	         gets a container "app" that requests 4 CPUs. Claims find one GPU, on
//	         NUMA node 1. A warning is a failure.
//	console  Each "$ " line runs in sh, and must print the lines below it.
//	         `go test ./internal/testkit/docs -update` rewrites them.
//	sh       It must succeed. Here and in console blocks, each line must start
//	         with a corral command that needs no daemon.
//	go       It must parse as statements.
//
// Any other block fails, unless it has a mark. A mark is an HTML comment on the
// line before the fence:
//
//	<!-- example: save as NAME -->      checked, and kept for the page's later blocks
//	<!-- example: bad, save as NAME --> the same, but corral must reject it
//	<!-- example: fails -->             a console block whose commands exit non-zero
//	<!-- example: from PATH -->         a verbatim part of a file of the repository
//	<!-- example: run by TestA TestB --> it needs root or a cluster; those Go tests,
//	                                    or scripts such as .ci/run, must exist
//	                                    (the cluster suite's TestGuide and TestCommandsOfTheManual
//	                                    take their commands from the blocks that name them)
//	<!-- example: diagram -->           a text block that is only a picture
package docs
