require("http").createServer((request, response) => {
	const milliseconds = request.url.split("/sleep/")[1];

	if (milliseconds)
		setTimeout(() => response.end("ok"), Number(milliseconds));
	else
		response.end("ok");
}).listen(Number(process.argv[2]), "127.0.0.1");
