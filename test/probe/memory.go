package main

import (
	"fmt"
	"strconv"
	"syscall"
)

// hold takes real memory before it reports, so that the report says the memory is in use.
func hold(mebibytes string) error {
	size, err := strconv.Atoi(mebibytes)
	if err != nil {
		return err
	}
	const flags = syscall.MAP_PRIVATE | syscall.MAP_ANONYMOUS | syscall.MAP_POPULATE
	if _, err := syscall.Mmap(-1, 0, size<<20, syscall.PROT_READ|syscall.PROT_WRITE, flags); err != nil {
		return fmt.Errorf("map %d MiB: %w", size, err)
	}
	return serve("", 0)
}
