package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// TakeDownLinked ends the cluster whose folder a symbolic link points to, if it is up, and removes the link.
func TakeDownLinked(ctx context.Context, opts Options, link string) error {
	c, err := Attach(ctx, opts, link)
	if err != nil {
		fmt.Println("No cluster is up:", err)
	} else if err := c.TakeDown(ctx); err != nil {
		return err
	}
	return RemoveLink(link)
}

// RemoveLink removes the link to a cluster's folder, if there is one.
func RemoveLink(link string) error {
	if err := os.Remove(link); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
