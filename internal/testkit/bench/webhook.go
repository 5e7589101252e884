package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/webhook"
	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/request/native"
)

// reviewWithStrays returns the review of a pod with a key for each container, none of which names one.
// The keys are as long as the limit on their bytes allows for 1,000, or the pod would be refused unread.
func reviewWithStrays(containers int) []byte {
	var pod corev1.Pod
	pod.Name = "strays"
	pod.Annotations = map[string]string{}
	for i := range containers {
		name := fmt.Sprintf("%04d%s", i, strings.Repeat("ab", 29))
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name, Image: "app"})
		pod.Annotations[fmt.Sprintf("%sstray-%04d", native.ContainerPrefix, i)] = config.SharedPool
	}
	request := &admissionv1.AdmissionRequest{UID: "review", Namespace: "default", Operation: admissionv1.Create}
	request.Kind.Kind = "Pod"
	request.Object.Object = &pod
	body, _ := json.Marshal(admissionv1.AdmissionReview{Request: request}) // cannot fail
	return body
}

// admit sends a review through both routes, as the API server does. It must be denied for its stray keys.
func admit(routes http.Handler, review []byte) func() (time.Duration, error) {
	post := func(route string) string {
		w := httptest.NewRecorder()
		routes.ServeHTTP(w, httptest.NewRequest(http.MethodPost, route, bytes.NewReader(review)))
		return w.Body.String()
	}
	return func() (time.Duration, error) {
		began := time.Now()
		mutated := post("/mutate")
		validated := post("/validate")
		took := time.Since(began)
		if !strings.Contains(mutated, `"allowed":true`) || !strings.Contains(validated, "names no container") {
			return 0, fmt.Errorf("the webhook answered %.500q, and then %.500q", mutated, validated)
		}
		return took, nil
	}
}

func benchWebhook(*setup) error {
	policy := &webhook.Policy{
		Quotas:   func(string) []string { return nil },
		Resolver: all.Sources,
		Files:    []*config.Config{config.Default()},
		Threads:  func(string) int { return 2 },
		Handler:  func(*corev1.Pod) string { return "" },
	}
	routes := &webhook.Routes{}
	routes.ReviewPods(func() *webhook.Policy { return policy })
	times, err := interleave(100, admit(routes, reviewWithStrays(1000)), admit(routes, reviewWithStrays(100)))
	if err != nil {
		return err
	}
	times.print("webhook, a pod of 1,000 containers and as many stray keys", "100 of each", 12)
	return nil
}
