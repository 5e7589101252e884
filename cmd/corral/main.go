// Command corral is the node daemon and its command line.
package main

import (
	"os"

	"github.com/corral-nri/corral/internal/cli"
)

func main() { os.Exit(cli.Main()) }
