package capture

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/topology"
)

// archiveOf fills each file with zeros.
func archiveOf(t *testing.T, headers ...tar.Header) []byte {
	t.Helper()
	var data bytes.Buffer
	zipped, err := gzip.NewWriterLevel(&data, gzip.BestSpeed)
	assert.OK(t, err)
	archive := tar.NewWriter(zipped)
	for _, header := range headers {
		assert.OK(t, archive.WriteHeader(&header))
		_, err := archive.Write(make([]byte, header.Size))
		assert.OK(t, err)
	}
	assert.OK(t, archive.Close())
	assert.OK(t, zipped.Close())
	return data.Bytes()
}

func symlink(name, target string) tar.Header {
	return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
}

func hardLink(name, target string) tar.Header {
	return tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}
}

func unpack(t *testing.T, archive []byte) string {
	t.Helper()
	tree, err := Read(bytes.NewReader(archive))
	assert.OK(t, err)
	dir := t.TempDir()
	assert.OK(t, tree.Unpack(dir))
	return dir
}

func TestBadArchivesAreRefused(t *testing.T) {
	var manyFolders []tar.Header
	for i := range maxEntries / 10 {
		manyFolders = append(manyFolders, tar.Header{Name: fmt.Sprint(i, strings.Repeat("/a", 10))})
	}
	good := archiveOf(t, tar.Header{Name: "a", Size: 1})
	damaged := bytes.Clone(good)
	damaged[len(damaged)-5] ^= 1
	half := tar.Header{Name: "a", Size: maxContentBytes / 2}
	for name, c := range map[string]struct {
		archive []byte
		want    string
	}{
		"empty":               {nil, "no .tar.gz"},
		"JSON":                {[]byte(`{"online": "0-3"}`), "no .tar.gz"},
		"cut short":           {good[:len(good)-4], "cut short"},
		"damaged":             {damaged, "checksum"},
		"a path upwards":      {archiveOf(t, tar.Header{Name: "a/../../b"}), "leads out"},
		"an absolute path":    {archiveOf(t, tar.Header{Name: "/b"}), "leads out"},
		"a file below a link": {archiveOf(t, symlink("a", "b"), tar.Header{Name: "a/c"}), "more than one of"},
		"a file over a link":  {archiveOf(t, symlink("a", "b"), tar.Header{Name: "a"}), "more than one of"},
		"a link for the root": {archiveOf(t, symlink(".", "b")), "more than one of"},
		"a hard link outside": {archiveOf(t, hardLink("a", "../b")), "no file of its own"},
		"a pipe":              {archiveOf(t, tar.Header{Typeflag: tar.TypeFifo, Name: "a"}), "not a file"},
		"a long path":         {archiveOf(t, tar.Header{Name: strings.Repeat("a/", 600) + "a"}), "longer than"},
		"many folders":        {archiveOf(t, manyFolders...), "more than 200000 entries"},
		"a large file":        {archiveOf(t, tar.Header{Name: "a", Size: maxContentBytes + 1}), "more than 32 MiB"},
		"many copies":         {archiveOf(t, half, hardLink("b", "a")), "more than 32 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Read(bytes.NewReader(c.archive))
			assert.Mentions(t, err, c.want)
		})
	}
}

func TestNoLinkLeadsOut(t *testing.T) {
	names := []string{"a", "b", "d/a", "d/b", "d/d/a"}
	elements := rapid.SliceOfN(rapid.SampledFrom([]string{"", "..", "..", ".", "a", "b", "d"}), 1, 4)
	for seed := range 100 {
		var headers []tar.Header
		for i, name := range names {
			headers = append(headers, symlink(name, strings.Join(elements.Example(seed*len(names)+i), "/")+"/"))
		}
		dir, err := filepath.EvalSymlinks(unpack(t, archiveOf(t, headers...)))
		assert.OK(t, err)
		for _, name := range names {
			info, err := os.Lstat(filepath.Join(dir, name))
			assert.OK(t, err)
			assert.Equal(t, "the type", info.Mode().Type(), fs.ModeSymlink)
			resolved, err := filepath.EvalSymlinks(filepath.Join(dir, name))
			if err == nil && !strings.HasPrefix(resolved+"/", dir+"/") {
				t.Errorf("seed %d: %s leads to %s", seed, name, resolved)
			}
		}
	}
}

func TestInterfacesInACircleHaveNoNode(t *testing.T) {
	var headers []tar.Header
	for i := range 50 {
		headers = append(headers, symlink(fmt.Sprint("sys/class/net/bond0/lower_", i), "."))
	}
	node, err := topology.DeviceNode(unpack(t, archiveOf(t, headers...)), "bond0")
	assert.OK(t, err)
	assert.Equal(t, "the node", node, -1)
}

func TestMoreNodesThanAKernelHasAreRefused(t *testing.T) {
	_, err := topology.Read(exampleHost(t, map[string]string{nodeDir + "/online": "0-8000"}))
	assert.Mentions(t, err, "has 8001 nodes")
}
