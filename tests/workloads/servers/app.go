package main

import (
	"log"
	"net/http"
	"os"
	"strings"
	"time"
)

func serve(response http.ResponseWriter, request *http.Request) {
	if _, milliseconds, found := strings.Cut(request.URL.Path, "/sleep/"); found {
		pause, _ := time.ParseDuration(milliseconds + "ms")
		time.Sleep(pause)
	}
	response.Write([]byte("ok"))
}

func main() {
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(serve)))
}
