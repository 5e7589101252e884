// Command kubectl-corral is the kubectl plugin `kubectl corral`.
package main

import (
	"context"
	"os"

	"github.com/corral-nri/corral/internal/kube/kubectl"
)

func main() {
	os.Exit(kubectl.Run(context.Background(), os.Args[1:], os.Stdout, os.Stderr))
}
