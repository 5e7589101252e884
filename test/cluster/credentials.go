package cluster

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

const (
	certFile       = "cluster.crt"
	keyFile        = "cluster.key"
	tokenFile      = "tokens.csv"
	adminTokenFile = "admin.token"
)

// Kubeconfig is an administrator's, for programs in the cluster's network: see Launch, Run and Wrapper.
func (c *Cluster) Kubeconfig() string { return c.Path("admin.kubeconfig") }

// GuestKubeconfig is that of GuestNode's kubelet.
func (c *Cluster) GuestKubeconfig() string { return c.Path("guest.kubeconfig") }

// SchedulerKubeconfig is that of the user system:kube-scheduler.
func (c *Cluster) SchedulerKubeconfig() string { return c.Path("scheduler.kubeconfig") }

// Certificate is the file of the cluster's authority.
func (c *Cluster) Certificate() string { return c.Path(certFile) }

func (c *Cluster) writeCredentials(context.Context) error {
	admin := rand.Text()
	kubelet := rand.Text()
	guest := rand.Text()
	scheduler := rand.Text()
	tokens := fmt.Appendf(nil, "%s,admin,admin,system:masters\n", admin)
	tokens = fmt.Appendf(tokens, "%s,system:node:%s,kubelet,system:nodes\n", kubelet, Node)
	tokens = fmt.Appendf(tokens, "%s,system:node:%s,guest,system:nodes\n", guest, GuestNode)
	tokens = fmt.Appendf(tokens, "%s,system:kube-scheduler,scheduler\n", scheduler)
	return errors.Join(
		c.writeKeyPair(),
		c.WriteFile(tokenFile, tokens),
		c.WriteFile(adminTokenFile, []byte(admin)),
		c.writeKubeconfig("admin", admin),
		c.writeKubeconfig("kubelet", kubelet),
		c.writeKubeconfig("guest", guest),
		c.writeKubeconfig("scheduler", scheduler),
	)
}

// writeKubeconfig writes a file that needs no other, and so can be mounted in a pod.
func (c *Cluster) writeKubeconfig(user, token string) error {
	authority, err := os.ReadFile(c.Path(certFile))
	if err != nil {
		return err
	}
	return c.WriteFile(user+".kubeconfig", fmt.Appendf(nil, `apiVersion: v1
kind: Config
clusters: [{name: lab, cluster: {server: %q, certificate-authority-data: %q}}]
users: [{name: lab, user: {token: %q}}]
contexts: [{name: lab, context: {cluster: lab, user: lab}}]
current-context: lab
`, Server, base64.StdEncoding.EncodeToString(authority), token))
}

// writeKeyPair makes the cluster's one certificate. It is its own authority, the API
// server's identity towards clients and the kubelet, and signs service account tokens.
func (c *Cluster) writeKeyPair() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "corral-lab"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IPAddresses:           []net.IP{net.ParseIP(serviceIP)},
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	private, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return err
	}
	return errors.Join(
		c.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		c.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private})),
	)
}
