// Command keep leaves a cluster with the guest up, for tests and people to use in turn.
//
//	keep up LINK            start it, and make LINK point to its folder
//	keep sh LINK SCRIPT     run a script in its guest
//	keep down LINK          end it
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/corral-nri/corral/test/cluster"
	"github.com/corral-nri/corral/test/guestcluster"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "keep:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	opts, err := guestcluster.OptionsFromEnv()
	switch {
	case err != nil:
		return err
	case len(args) == 2 && args[0] == "up":
		return up(ctx, opts, args[1])
	case len(args) == 3 && args[0] == "sh":
		return shell(ctx, opts, args[1], args[2])
	case len(args) == 2 && args[0] == "down":
		return cluster.TakeDownLinked(ctx, opts.Options, args[1]) // the guest ends with the lab, and need not answer
	}
	return errors.New("want: up LINK, sh LINK SCRIPT, or down LINK")
}

func up(ctx context.Context, opts guestcluster.Options, link string) error {
	if _, err := os.Stat(link); err == nil {
		return fmt.Errorf("%s is there already; end that cluster with `make guest-cluster-down`", link)
	}
	if err := cluster.RemoveLink(link); err != nil {
		return err
	}
	c, err := guestcluster.Start(ctx, opts)
	if err != nil {
		return err
	}
	if err := os.Symlink(c.Dir, link); err != nil {
		return errors.Join(err, c.Close())
	}
	fmt.Printf("The cluster is up, without corral. Its kubectl and helm are in %s/bin.\n", link)
	return c.Detach()
}

func shell(ctx context.Context, opts guestcluster.Options, link, script string) error {
	c, err := guestcluster.Attach(ctx, opts, link)
	if err != nil {
		return err
	}
	output, err := c.Shell(ctx, script)
	fmt.Print(output)
	return err
}
