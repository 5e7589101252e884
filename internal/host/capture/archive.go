package capture

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
)

// maxStreamBytes bounds the work on headers and padding, which add nothing to a tree.
const maxStreamBytes = 256 << 20

// Read reads a .tar.gz of a host's root into memory, so that one that is refused leaves nothing behind.
func Read(r io.Reader) (*Tree, error) {
	unzipped, err := gzip.NewReader(io.LimitReader(r, maxStreamBytes))
	if err != nil {
		return nil, errors.New("it is no .tar.gz")
	}
	stream := &io.LimitedReader{R: unzipped, N: maxStreamBytes}
	t := newTree()
	err = t.addAll(tar.NewReader(stream))
	if err == nil {
		_, err = io.Copy(io.Discard, stream) // the checksum comes last
	}
	switch {
	case stream.N == 0:
		return nil, fmt.Errorf("it unzips to more than %d MiB", maxStreamBytes>>20)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("it is cut short")
	case err != nil:
		return nil, err
	}
	return t, nil
}

func (t *Tree) addAll(archive *tar.Reader) error {
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := t.addMember(header, archive); err != nil {
			return err
		}
	}
}

func (t *Tree) addMember(header *tar.Header, content io.Reader) error {
	if !filepath.IsLocal(header.Name) {
		return fmt.Errorf("the path %.200q leads out of it", header.Name)
	}
	name := path.Join("/", header.Name)
	switch header.Typeflag {
	case tar.TypeXGlobalHeader:
		return nil
	case tar.TypeDir:
		return t.add(name, entry{kind: folder})
	case tar.TypeSymlink:
		return t.add(name, linkTo(name, header.Linkname))
	case tar.TypeLink:
		original := t.entries[path.Join("/", header.Linkname)]
		if original.kind != file {
			return fmt.Errorf("%.200q is a hard link to no file of its own", header.Name)
		}
		return t.add(name, original)
	case tar.TypeReg:
		if header.Size > maxContentBytes {
			return errTooLarge
		}
		data, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return t.add(name, entry{kind: file, content: data})
	}
	return fmt.Errorf("%.200q is not a file, a folder or a link", header.Name)
}

// write leaves out times and owners, so that one machine gives the same bytes each time.
func (t *Tree) write(w io.Writer) error {
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	for _, name := range t.names() {
		e := t.entries[name]
		if err := archive.WriteHeader(headerOf(name, e)); err != nil {
			return err
		}
		if _, err := archive.Write(e.content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

func headerOf(name string, e entry) *tar.Header {
	switch e.kind {
	case folder:
		return &tar.Header{Typeflag: tar.TypeDir, Name: name[1:] + "/", Mode: 0o755}
	case link:
		return &tar.Header{Typeflag: tar.TypeSymlink, Name: name[1:], Mode: 0o777, Linkname: relativeTarget(name, e)}
	}
	return &tar.Header{Typeflag: tar.TypeReg, Name: name[1:], Mode: 0o644, Size: int64(len(e.content))}
}
