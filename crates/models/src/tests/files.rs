//! Images and PDFs, in each provider's published format.

use cogwheel_chat::File;

use super::*;

fn asking_about(media_types: &[&str]) -> Request {
    let file = |kind: &&str| {
        Message::File(File { name: "scan".into(), media_type: (*kind).into(), data: vec![0xff, 0], ..File::default() })
    };
    let mut request = greeting();
    request.messages.splice(..0, media_types.iter().map(file));
    request
}

#[tokio::test]
async fn files_go_with_their_message() {
    let (image, pdf) = ("data:image/png;base64,/wA=", "data:application/pdf;base64,/wA=");
    let source = |kind| json!({"type": "base64", "media_type": kind, "data": "/wA="});
    let inline = |kind| json!({"inlineData": {"mimeType": kind, "data": "/wA="}});
    let item = |content| json!({"type": "message", "role": "user", "content": content});
    for (api, place, expected) in [
        (
            Api::OpenAi,
            "/messages/1/content",
            json!([
                {"type": "image_url", "image_url": {"url": image}},
                {"type": "file", "file": {"filename": "scan", "file_data": pdf}},
                {"type": "text", "text": "Hi"},
            ]),
        ),
        (
            Api::OpenAiResponses,
            "/input",
            json!([
                item(json!([{"type": "input_image", "image_url": image, "detail": "auto"}])),
                item(json!([{"type": "input_file", "filename": "scan", "file_data": pdf}])),
                item(json!("Hi")),
            ]),
        ),
        (
            Api::Anthropic,
            "/messages/0/content",
            json!([
                {"type": "image", "source": source("image/png")},
                {"type": "document", "source": source("application/pdf"), "title": "scan"},
                {"type": "text", "text": "Hi"},
            ]),
        ),
        (Api::Gemini, "/contents/0/parts", json!([inline("image/png"), inline("application/pdf"), {"text": "Hi"}])),
    ] {
        let body = Provider::new(api).await.body_of(&asking_about(&["image/png", "application/pdf"])).await;
        assert_eq!(body.pointer(place), Some(&expected), "{api:?}");
    }
}

#[tokio::test]
async fn ollama_gets_images_and_is_never_sent_a_message_without_its_pdf() {
    let provider = Provider::new(Api::Ollama).await;
    let body = provider.body_of(&asking_about(&["image/png"])).await;
    assert_eq!(body["messages"][1], json!({"role": "user", "content": "Hi", "images": ["/wA="]}));
    let error = provider.call(&asking_about(&["application/pdf"]), []).await.unwrap_err();
    assert!(error.message.contains("cannot read this kind of attachment"), "{error}");
}

#[tokio::test]
async fn a_model_without_eyes_is_named_and_not_asked_again() {
    let provider = Provider::new(Api::OpenAi).await;
    for (status, words) in [
        (500, "image input is not supported - hint: you may need to provide the mmproj"),
        (404, "No endpoints found for this model that support image input"),
        (400, "Invalid content type. image_url is only supported by certain models."),
    ] {
        let error = provider.call(&asking_about(&["image/png"]), [refusal(status, words)]).await.unwrap_err();
        assert!(error.kind == ErrorKind::Rejected && error.message.contains("attachments"), "{error}");
    }
}
