// Package kfile reads and writes the kernel's one-value files. It uses bare
// system calls, because a hook may touch hundreds of such files and package os
// triples the cost of each.
package kfile

import (
	"bytes"
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Read returns a file's text, trimmed.
func Read(path string) (string, error) {
	fd, err := open(path)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd) //nolint:errcheck // nothing was written
	return readFromStart(fd, path)
}

func open(path string) (int, error) {
	fd, err := retry(func() (int, error) { return unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0) })
	if err != nil {
		return fd, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

// readFromStart takes one system call for a text that fits its first buffer. A longer
// one is read until the kernel has no more, since a list comes a page or less at a time.
func readFromStart(fd int, path string) (string, error) {
	var first [512]byte
	buffer := first[:]
	size := 0
	for {
		n, err := retry(func() (int, error) { return unix.Pread(fd, buffer[size:], int64(size)) })
		if err != nil {
			return "", &fs.PathError{Op: "read", Path: path, Err: err}
		}
		size += n
		if n == 0 || size < len(first) {
			return string(bytes.TrimSpace(buffer[:size])), nil
		}
		if size == len(buffer) {
			buffer = append(buffer, make([]byte, size)...)
		}
	}
}

// Write replaces the text of a file that exists.
func Write(path, text string) error {
	// O_TRUNC would raise a second inotify event for every write.
	fd, err := retry(func() (int, error) { return unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0) })
	if err == nil {
		err = replace(fd, []byte(text+"\n")) // without the newline, an empty text would be no write at all
		_ = unix.Close(fd)                   // the kernel acts on the write, not on the close
	}
	if err != nil {
		return &fs.PathError{Op: "write " + text + " to", Path: path, Err: err}
	}
	return nil
}

func replace(fd int, data []byte) error {
	var stat unix.Stat_t
	err := unix.Fstat(fd, &stat)
	// A plain file, of a recorded host, is padded. Truncating it would let a reader find it empty.
	if excess := int(stat.Size) - len(data); err == nil && stat.Blocks > 0 && excess > 0 {
		data = append(data, bytes.Repeat([]byte("\n"), excess)...)
	}
	_, err = retry(func() (int, error) { return unix.Write(fd, data) })
	return err
}

// Gone reports whether an error means that the file is not there, or no longer.
func Gone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENODEV) || errors.Is(err, unix.ENOTDIR)
}

func retry(call func() (int, error)) (int, error) {
	for {
		n, err := call()
		if !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
